"""Tag-based semantic analysis (TSA): its EM algorithm, and the worksets of CFUI."""
