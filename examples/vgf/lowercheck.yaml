variants:
  own-vgf:
    recipe: recipe.py:vgf
models:
  keyword_spotter:
    factory: ../models.py:keyword_spotter
    targets: [own-vgf]
