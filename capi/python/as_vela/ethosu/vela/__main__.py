from markeb._command import run_command

run_command()
