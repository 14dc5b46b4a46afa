# What is installed beside the programs: their units, users, manuals, config files and completion.
# Nothing goes to /etc, so installing never replaces a file that was edited.
set(daemons telemark-agent telemark-collector)
set(generated "")

# Installs, as `name` in `folder`, what the program prints for --generate `kind`.
function(tmk_generate program kind folder name)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${program}.${kind})
  add_custom_command(OUTPUT ${output}
    COMMAND ${program} --generate ${kind} > ${output}
    DEPENDS ${program})
  install(FILES ${output} DESTINATION ${folder} RENAME ${name})
  set(generated ${generated} ${output} PARENT_SCOPE)
endfunction()

if(NOT CMAKE_CROSSCOMPILING) # It runs the programs.
  set(share ${CMAKE_INSTALL_DATADIR})
  set(TMK_ZSH_DIR ${share}/zsh/site-functions CACHE STRING "Where zsh's completion is installed")
  foreach(program telemark ${daemons})
    tmk_generate(${program} man ${CMAKE_INSTALL_MANDIR}/man1 ${program}.1)
    tmk_generate(${program} config ${share}/telemark ${program}.conf)
    tmk_generate(${program} bash ${share}/bash-completion/completions ${program})
    tmk_generate(${program} zsh ${TMK_ZSH_DIR} _${program})
  endforeach()
  add_custom_target(manuals ALL DEPENDS ${generated})
endif()

# A unit names its program by its whole path, which `cmake --install --prefix` settles.
foreach(daemon ${daemons})
  set(unit ${CMAKE_CURRENT_BINARY_DIR}/${daemon}.service)
  install(CODE "
    set(BINDIR \"${CMAKE_INSTALL_BINDIR}\")
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
    cmake_path(ABSOLUTE_PATH BINDIR BASE_DIRECTORY \"\${prefix}\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/${daemon}.service.in\" \"${unit}\" @ONLY)")
  install(FILES ${unit} DESTINATION lib/systemd/system)
  install(FILES systemd/${daemon}.sysusers DESTINATION lib/sysusers.d RENAME ${daemon}.conf)
endforeach()

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/telemark)
install(DIRECTORY grafana DESTINATION ${CMAKE_INSTALL_DATADIR}/telemark OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/telemark OPTIONAL)
