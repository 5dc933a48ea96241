example_convert = executable('convert', 'convert.c', dependencies: libtimesync_dep)

subdir('demo')
subdir('cuda')
subdir('trace')
subdir('firmware')
subdir('spans')
