lasts: {data_format: PremiseOnly, task_type: Classification, labels: [yes, no], metric_meta: [ACC, F1, AUC]}
