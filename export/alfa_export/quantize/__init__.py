"""Lower precisions: int8 for the CPU, and fp16 and int8 for a GPU."""
