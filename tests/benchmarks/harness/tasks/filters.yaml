include: _base
task: filters
output_type: generate_until
generation_kwargs: {until: ["\n\n", "?"], max_gen_toks: 12}
gen_prefix: "It is"
metric_list:
  - {metric: exact_match, ignore_case: true, ignore_punctuation: true}
filter_list:
  - name: whole
    filter: [{function: remove_whitespace}, {function: take_first}]
  - name: after-is
    filter: [{function: regex, regex_pattern: 'is \(?(\w+)'}, {function: take_first}]
  - name: own
    filter: [{function: custom, filter_fn: !function own.last_words}, {function: take_first}]
