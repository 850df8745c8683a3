"""CPUs, through XNNPACK."""
