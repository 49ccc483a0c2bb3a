# Makes FOLDER/index.html, a page that needs no other file and no server, from PAGE and FOLDER/markeb.js.
file(READ "${FOLDER}/markeb.js" library)
file(READ "${PAGE}/worker.js" worker)
file(READ "${PAGE}/page.js" page)
configure_file("${PAGE}/index.html" "${FOLDER}/index.html" @ONLY)
