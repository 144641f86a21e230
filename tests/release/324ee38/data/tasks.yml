lasts: {data_format: PremiseOnly, task_type: Classification, labels: [yes, no], metric_meta: [ACC, F1, AUC]}
agrees: {data_format: PremiseAndOneHypothesis, task_type: Classification, n_class: 2}
order: {data_format: PremiseOnly, task_type: Classification, labels: [before, after, while], events: 2}
amount: {data_format: PremiseOnly, task_type: Regression, metric_meta: [Pearson, MSE]}
choice: {data_format: PremiseAndMultiHypothesis, task_type: Ranking}
times: {data_format: Sequence, task_type: SequenceLabeling, labels: [O, B-TIME, I-TIME]}
topics: {data_format: PremiseOnly, task_type: MultiLabel, columns: {premise: text, label: topics}}
asks: {data_format: CLUE_SPAN, task_type: SpanYN}
