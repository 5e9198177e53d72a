reference: ref.fa  # with ref.fa.fai beside it
samples:
  first:
    reads: [first.bam]
    variants: first.vcf.gz
  second:
    reads: [second.long.bam, second.hic.bam]
    variants: second.vcf.gz
    options: --hic
