# Makes FOLDER/index.html, a page that needs no other file and no server, from PAGE, SCRIPTS and FOLDER/markeb.js.
file(READ "${FOLDER}/markeb.js" library)
file(READ "${SCRIPTS}/worker.js" worker)
file(READ "${SCRIPTS}/page.js" page)
file(READ "${PAGE}/page.css" style)
configure_file("${PAGE}/index.html" "${FOLDER}/index.html" @ONLY)
