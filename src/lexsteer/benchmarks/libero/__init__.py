"""Pick and place on LIBERO's object suite (the paper's section V-A), under added rules."""
