include: _base
task: python_class
class: !function own.Capitals
