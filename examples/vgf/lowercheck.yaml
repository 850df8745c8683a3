variants:
  vgf:
    recipe: recipe.py:vgf
models:
  keyword_spotter:
    factory: ../models.py:keyword_spotter
    targets: [vgf]
