"""What looks at an image: Tesseract and the classifiers."""
