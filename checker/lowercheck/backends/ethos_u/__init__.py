"""Arm's Ethos-U NPUs, through TOSA and Vela."""
