# The whole study in a few minutes on a laptop: `make demo`.

study:
  name: demo
  models: [smolvlm-256m]
  datasets: [chart_reading, table_lookup]
  calibration: find_label
  shard_size: 20

models:
  smolvlm-256m:
    checkpoint: HuggingFaceTB/SmolVLM-256M-Instruct
    reasoning: prompted
    # Left to itself it says one sentence, which is too short to tell a fade from dilution.
    opener: "Here is a detailed description of the image, before I answer.\n\n### Description\n\nThe image"
    # A model this small forgets the question while it describes, so it is asked again.
    cue: "<end_of_utterance>\nUser: {prompt}<end_of_utterance>\nAssistant:"
    reasoning_tokens: 128
    answer_tokens: 32
    max_image_tokens: 64

datasets:
  chart_reading: {samples: 40}
  table_lookup: {samples: 12}
  find_label: {samples: 10}

# The wording that SmolVLM was trained on.
prompts:
  layout: "Question: {question}{choices}\n{hint}"
  option: "{letter}. {text}"
  hints:
    choice: Answer with the letter.
    integer: Give a very brief answer.
    open: Give a very brief answer.

generation:
  batch_size: 20

reliance:
  samples: 12

verify:
  samples: 1

blindfold:
  samples: 5
