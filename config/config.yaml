# The study of "Don't Blink": three models on three benchmarks, on one 24 GB GPU.
# For another study, pass `--configfile FILE` with only what differs. See README.md here.

study:
  name: paper
  models: [qwen3-vl-2b, qwen3-vl-8b, glm-4.6v-flash]
  datasets: [mathvista, hallusionbench, mmmu_pro]
  calibration: visual_cot

# The layers are the published ones; the report shows blink's own calibration beside them.
# A context of 18,432 tokens holds seven pictures, 3,072 tokens of text and a full response.
# `gpu_memory` is in GiB, from `python -m benchmarks.budget`. An L4 has 22.03, too little for GLM.
models:
  qwen3-vl-2b:
    checkpoint: Qwen/Qwen3-VL-2B-Thinking
    layers: [0, 1, 2, 3, 4, 5]
    max_image_tokens: 1024
    context_length: 18432
    device: cuda
    gpu_memory: 8.5
  qwen3-vl-8b:
    checkpoint: Qwen/Qwen3-VL-8B-Thinking
    layers: [0, 1, 2, 3, 4, 5]
    max_image_tokens: 1024
    context_length: 18432
    device: cuda
    gpu_memory: 22
  glm-4.6v-flash:
    checkpoint: zai-org/GLM-4.6V-Flash
    layers: [15, 16, 17, 18, 19, 20]
    max_image_tokens: 1024
    context_length: 18432
    device: cuda
    gpu_memory: 22.5

datasets:
  mathvista: {source: mathvista, samples: 300}
  hallusionbench: {source: hallusionbench, samples: 300}
  mmmu_pro: {source: mmmu_pro, samples: 300}
  visual_cot: {source: visual_cot, samples: 100}
  chart_reading: {source: chart_reading}
  comparison: {source: comparison}
  table_lookup: {source: table_lookup}
  find_label: {source: find_label}

# Table 2 of the paper.
generation:
  engine: auto
  max_tokens: 8192
  temperature: 0.7
  top_p: 0.8
  top_k: 20
  seed: 42
  system_prompt: null

grading:
  rule: robust
