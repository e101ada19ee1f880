# To write this file again, run this at the top of the repository, with --force:
#   <{ spec.command|safe }>
