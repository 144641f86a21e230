# Which sentence ends the story? Write the data with `mt-dnn corpus storycloze --source DIR`.
storycloze:
  data_format: PremiseAndMultiHypothesis
  task_type: Ranking
  fixed_split: true
  metric_meta: [ACC]
  dropout_p: 0.3
  zero_shot:
    context: "{context}"
    question: "What happens next?"
