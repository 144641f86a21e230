"""The model: a shared encoder, a head for each task, and the folder that stores them."""
