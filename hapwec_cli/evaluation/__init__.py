"""Measuring, comparing and using a VCF that is phased already, by any tool."""
