"""What looks at an image: Tesseract, classifiers and stroke statistics."""
