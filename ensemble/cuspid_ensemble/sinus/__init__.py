"""The sinus study: teeth that lie in a maxillary sinus, on axial CBCT slices."""
