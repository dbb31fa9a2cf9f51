# Every rule that needs no model.
# The requirements are pyproject.toml's. blink itself comes from the workflow's installation.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - datasets>=5.3
      - httpx>=0.29
      - httpx2<2.19
      - huggingface-hub>=2.10
      - jinja2>=3.1
      - matplotlib>=3.11
      - mpmath>=1.3
      - numpy>=2.4
      - openpyxl>=3.1
      - pillow>=13.1
      - polars>=2.2
      - pyarrow>=27.0
      - pydantic>=2.14
      - rapidfuzz>=4.1
      - scipy>=1.18
      - seaborn>=0.13
      - sympy>=1.14
      - threadpoolctl>=3.8
      - tqdm>=4.70
