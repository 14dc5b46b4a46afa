# Programs that use libtelemark as any other would: through <telemark.h> alone.
tmk_program(telemark-example-pipeline SOURCES pipeline.c tcp.c USES telemark_static)
tmk_program(telemark-example-allocator SOURCES allocator.c USES telemark_static)

# A module, through <telemark_module.h> alone. It is built to be tried, and is not installed.
tmk_module(files examples/modules files_module.c)
