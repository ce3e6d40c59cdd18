"""One algorithm a file. docs/recipes.md says how the published ones had to be scaled."""
