include: _base
task: cloze
output_type: loglikelihood
doc_to_target: " {{capital}}"
training_split: null
