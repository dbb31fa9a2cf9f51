# The model rules, and `generate` on transformers or a server.
# The requirements are pyproject.toml's. blink itself comes from the workflow's installation.
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - accelerate>=1.10
      - filelock>=3.16
      - httpx>=0.28
      - huggingface-hub>=1.0
      - jinja2>=3.1
      - num2words>=0.5
      - numpy>=2.0
      - peft>=0.22
      - pillow>=11.3
      - pyarrow>=21.0
      - pydantic>=2.11
      - safetensors>=0.6
      - tokenizers>=0.22
      - torch>=2.13
      - torchvision>=0.28
      - tqdm>=4.66
      - transformers>=5.16.1,<6
