include: _base
task: votes
output_type: generate_until
repeats: 3
doc_to_target: names
filter_list:
  - name: first
    filter: [{function: take_first}]
  - name: maj@3
    filter: [{function: majority_vote}, {function: take_first}]
