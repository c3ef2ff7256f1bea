include: _base
task: functions
output_type: generate_until
doc_to_text: !function own.question
process_results: !function own.process_results
metric_list:
  - {metric: hit, aggregation: mean, higher_is_better: true}
  - {metric: length, aggregation: median, higher_is_better: false}
  - {metric: pairs, aggregation: !function own.distinct_pairs, higher_is_better: true}
  - {metric: odd_hit, aggregation: mean, higher_is_better: true}
  - {metric: accuracy, aggregation: mean, higher_is_better: true}
