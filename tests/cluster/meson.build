executable('stamping-job', 'stamping_job.c', dependencies: lib_internal_dep)

if not python.found()
  subdir_done()
endif

foreach name : ['run', 'wait', 'walkthroughs']
  test(name, python, args: [pytest_args, files('test_@0@.py'.format(name))], env: test_env,
    suite: 'cluster', timeout: 300)
endforeach

test('sql', find_program('env'), args: [sanitizer_preload, python.full_path(), pytest_args, files('test_sql.py')],
  env: test_env, suite: 'cluster', timeout: 300)

# The rest builds programs that have no sanitizer's run time.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

test('mspti', python, args: [pytest_args, files('test_mspti.py')], env: test_env,
  suite: 'cluster', timeout: 300)

executable('bare-init', 'bare_init.c', link_args: '-static')

# These build the tree again, so they start early.
foreach name : ['aarch64', 'archive', 'slurm']
  test(name, python, args: [pytest_args, '-rs', files('test_@0@.py'.format(name))], env: test_env,
    suite: ['cluster', 'heavy'], timeout: 1500, priority: 5)
endforeach
