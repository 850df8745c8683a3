"""Phone GPUs, through Vulkan."""
