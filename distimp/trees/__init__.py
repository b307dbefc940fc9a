"""One flat tree format, converters to it, the kernels and the default forest."""
