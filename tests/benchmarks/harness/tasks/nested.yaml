group: nested
task:
  - group: inner
    task: [choice, contexts]
    aggregate_metric_list: [{metric: acc, weight_by_size: true}]
  - {task: binary, num_fewshot: 1}
  - filters
  - task: inline
    dataset_path: json
    dataset_kwargs: {data_files: {test: FOLDER/train.jsonl}}
    test_split: test
    output_type: multiple_choice
    doc_to_text: "{{country}}:"
    doc_to_choice: cities
    doc_to_target: label
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: acc_norm, weight_by_size: true}
  - {metric: exact_match, filter_list: [whole, own]}
