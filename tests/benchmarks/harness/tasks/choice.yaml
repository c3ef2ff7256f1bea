include: _base
task: choice
output_type: multiple_choice
description: "Questions on {{country}} and others.\n\n"
doc_to_choice: cities
doc_to_target: label
metric_list:
  - {metric: acc}
  - {metric: acc_norm}
  - {metric: acc_bytes}
  - {metric: acc_mutual_info}
  - {metric: brier_score}
  - {metric: exact_match}
