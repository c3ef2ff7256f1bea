include: _base
task: binary
output_type: multiple_choice
doc_to_choice: ["no", "yes"]
doc_to_target: big
gen_prefix: "My answer:"
fewshot_config: {sampler: first_n}
metric_list:
  - {metric: f1}
  - {metric: mcc}
  - {metric: acc}
