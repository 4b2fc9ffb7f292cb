"""The linear learners. A loss says how far each step goes, and a covariance in which direction."""
