# Programs that use libtelemark as any other would: through <telemark.h> alone.
tmk_program(telemark-example-pipeline SOURCES pipeline.c tcp.c USES telemark_static)
tmk_program(telemark-example-allocator SOURCES allocator.c USES telemark_static)
