"""B-mode ultrasound and strain elastography."""
