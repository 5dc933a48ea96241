foreach name : ['csv', 'several_files', 'annotate', 'annotate_live', 'trace_retime']
  test(name, python, args: [pytest_args, files('test_@0@.py'.format(name))], env: test_env,
    suite: 'files', timeout: 300)
endforeach
