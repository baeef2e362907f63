# Bundles the web UI with esbuild, and sets `web_bundles` to the resulting files. npm installs Preact into the build
# folder, in the version and with the checksum that package-lock.json gives.
find_program(ESBUILD esbuild REQUIRED)
find_program(NPM npm REQUIRED)

set(web_folder "${PROJECT_BINARY_DIR}/web")
set(web_library "${web_folder}/node_modules/.package-lock.json")
set(web_bundles "${web_folder}/app.js" "${web_folder}/standalone.js" "${web_folder}/style.css")
file(MAKE_DIRECTORY "${web_folder}")
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS web/*.ts web/*.tsx web/*.css)

add_custom_command(
    OUTPUT "${web_library}"
    COMMAND "${CMAKE_COMMAND}" -E copy package.json package-lock.json "${web_folder}"
    COMMAND "${NPM}" ci --prefix "${web_folder}" --omit=dev --ignore-scripts
            --prefer-offline --no-audit --loglevel=error
    DEPENDS package.json package-lock.json
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Installing Preact"
    VERBATIM)
add_custom_command(
    OUTPUT ${web_bundles}
    COMMAND "${CMAKE_COMMAND}" -E env "NODE_PATH=${web_folder}/node_modules"
            "${ESBUILD}" web/app.tsx web/standalone.tsx web/style.css "--outdir=${web_folder}" --bundle --minify
            --format=esm --target=es2022 --log-level=warning
            "--banner:js=/* Includes Preact, copyright Jason Miller, under the MIT License. */"
    DEPENDS ${web_sources} tsconfig.json "${web_library}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Bundling the web UI"
    VERBATIM)
install(FILES "${web_folder}/node_modules/preact/LICENSE" DESTINATION share/doc/stackwell RENAME LICENSE.preact)
