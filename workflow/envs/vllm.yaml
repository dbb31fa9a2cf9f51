# `generate` on vLLM, which pins its own torch and transformers.
# The requirements are pyproject.toml's. blink itself comes from the workflow's installation.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - accelerate>=1.16
      - filelock>=4.7
      - httpx>=0.29
      - httpx2<2.19
      - huggingface-hub>=2.10
      - jinja2>=3.1
      - num2words>=0.5
      - numpy>=2.4
      - peft>=0.22
      - pillow>=13.1
      - pyarrow>=27.0
      - pydantic>=2.14
      - safetensors>=0.8
      - tokenizers>=0.23
      - torch>=2.14
      - torchvision>=0.29
      - tqdm>=4.70
      - transformers>=5.27,<6
      - vllm>=0.32
