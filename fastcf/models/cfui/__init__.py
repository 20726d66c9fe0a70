"""TSA and CFUI, the models of the CFUI paper."""
