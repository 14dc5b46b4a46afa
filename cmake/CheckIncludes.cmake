# cmake -DROOT=TREE -DRULES=FILE -P CheckIncludes.cmake: fails on an include against the layers.
# Layers.cmake writes the rules.
cmake_minimum_required(VERSION 3.21)
include(${RULES})

# Reversed, so that agent/sources is tried before agent.
list(SORT folders ORDER DESCENDING)
list(JOIN folders "|" any_folder)

set(faults "")
foreach(folder ${folders})
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${folder}/*.[ch])
  foreach(file ${files})
    string(REGEX MATCH "^(${any_folder})/" _ ${file})
    if(NOT CMAKE_MATCH_1 STREQUAL folder)
      continue()
    endif()
    file(STRINGS ${ROOT}/${file} lines REGEX "^ *# *include ")
    foreach(line ${lines})
      string(REGEX REPLACE "^[^\"<]*.([^\">]*).*" "\\1" header "${line}")
      string(REGEX REPLACE "^telemark/v1/" "schema/" path "${header}") # Generated from schema/proto.
      if(path MATCHES "^(${any_folder}|tests|\\.\\.)/" AND NOT CMAKE_MATCH_1 IN_LIST may_use/${folder})
        string(APPEND faults "  ${file} includes ${header}, but ${folder} does not use ${CMAKE_MATCH_1}\n")
      endif()
    endforeach()
  endforeach()
endforeach()
if(faults)
  message(FATAL_ERROR "${faults}Move the code to a folder that both may use: see docs/architecture.md.")
endif()
