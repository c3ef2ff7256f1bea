include: _base
task: rolling
output_type: loglikelihood_rolling
doc_to_text: ""
doc_to_target: "{{cities | join(', ')}} lie in {{country}}."
