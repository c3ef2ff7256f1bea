include: _base
task: contexts
output_type: multiple_choice
doc_to_text: label
doc_to_choice: cities
doc_to_target: "is the capital of {{country}}."
process_docs: !function own.first_six
