"""Arm's VGF: TOSA graphs that run through Vulkan."""
