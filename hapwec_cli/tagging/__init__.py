"""Setting reads beside a phased VCF: tagging them, and inspecting a pair of variants."""
