# Every rule that needs no model.
# The requirements are pyproject.toml's. blink itself comes from the workflow's installation.
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - datasets>=5.2
      - httpx>=0.28
      - huggingface-hub>=1.0
      - jinja2>=3.1
      - matplotlib>=3.10
      - mpmath>=1.3
      - numpy>=2.0
      - openpyxl>=3.1
      - pillow>=11.3
      - polars>=2.0
      - pyarrow>=21.0
      - pydantic>=2.11
      - rapidfuzz>=3.9
      - scipy>=1.15
      - seaborn>=0.13
      - sympy>=1.13
      - threadpoolctl>=3.5
      - tqdm>=4.66
