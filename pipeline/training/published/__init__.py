"""Published recipes, each as its source describes it. docs/recipes.md says what had to be scaled."""
