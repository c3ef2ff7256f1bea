include: _base
task: corpus
output_type: generate_until
doc_to_target: "{{capital}} is the capital of {{country}} today"
metric_list:
  - {metric: bleu}
  - {metric: chrf}
  - {metric: ter}
