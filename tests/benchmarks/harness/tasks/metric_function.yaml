include: _base
task: metric_function
output_type: generate_until
metric_list:
  - {metric: !function own.overlap, aggregation: mean, higher_is_better: true}
  - {metric: !function own.lengths, aggregation: !function own.largest, higher_is_better: false}
