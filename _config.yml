title: Singular Bayes
author: the singular-bayes contributors
copyright: "2026"
only_build_toc_files: true
bibtex_bibfiles: [chapters/references.bib]

# The builder executes the chapters with papermill. Jupyter Book's own cache would miss edits to lib/.
execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

html:
  home_page_in_navbar: true

latex:
  use_jupyterbook_latex: false  # the builder opens each part itself
  latex_engine: xelatex
  latex_documents:
    targetname: singular-bayes.tex

sphinx:
  config:
    # Jupyter Book's own list, less what the book does not use. Thebe's script would need the network.
    extensions:
      - jupyter_book
      - myst_nb
      - singular_bayes._app.book.extension
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    default_role: code
    math_numfig: true
    numfig_secnum_depth: 0  # one count through the book, since the PDF's chapters have no numbers
    nb_merge_streams: true
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_ivar: true
    strip_signature_backslash: true  # without it, an attribute's last underscore is read as markup
    napoleon_use_param: false
    napoleon_use_rtype: false
    # Types in docstrings are descriptions, such as "array (n,)", not links.
    nitpick_ignore_regex: [["py:(class|obj)", ".*"]]
    # The builder fills extra/ with results/ and assets/.
    html_extra_path: [extra]
    mathjax_path: ../assets/tex-svg-full.js
    html_static_path: [chapters/_static]
    html_css_files: [book.css]
    html_js_files: [search.js, book.js]
    html_theme_options:
      navbar_persistent: []  # otherwise there are two search bars, and the phone menu is dead
      use_download_button: true
    latex_toplevel_sectioning: chapter
    latex_domain_indices: false
    latex_elements:
      papersize: a4paper
      figure_align: H
      fncychap: ""
      tableofcontents: \renewcommand{\contentsname}{Contents}\sphinxtableofcontents
      extraclassoptions: openany,oneside
      sphinxsetup: verbatimforcewraps=true
      printindex: ""
      makeindex: ""
      fvset: \fvset{fontsize=\small}
      preamble: |
        \setcounter{secnumdepth}{-2} % titles carry the papers' own section numbers
        \setmonofont{DejaVuSansMono.ttf}[Scale=0.8, BoldFont=DejaVuSansMono-Bold.ttf, ItalicFont=DejaVuSansMono.ttf]
        % A character that the current font lacks comes from the first of these that has it, in mathematics too.
        \newfontface\firstspare{FreeSerif.otf}
        \newfontface\secondspare{DejaVuSans.ttf}
        \IfFontExistsTF{DroidSansFallbackFull.ttf}{\newfontface\thirdspare{DroidSansFallbackFull.ttf}}{\let\thirdspare\relax}
        \newcommand\sparefor[2]{\iffontchar\font#1 \else#2\fi}
        \newcommand\findglyph[1]{{\sparefor{#1}\firstspare\sparefor{#1}\secondspare\sparefor{#1}\thirdspare\char#1 }}
        \newcommand\anyfont[1]{\ifmmode\text{\findglyph{#1}}\else\findglyph{#1}\fi}
        \pdfstringdefDisableCommands{\def\anyfont#1{\Uchar#1 }}
        \usepackage{newunicodechar}
        \InputIfFileExists{characters.tex}{}{}
        \tracinglostchars=3 % stop, where XeTeX would leave a gap
        \AtBeginEnvironment{tabulary}{\footnotesize}
        \AtBeginEnvironment{longtable}{\footnotesize}
        \setlength{\LTcapwidth}{\linewidth}
        \renewcommand{\sphinxtablecontinued}[1]{\textsf{continued}} % Sphinx's words give a number, caption or not
        \BeforeBeginEnvironment{sphinxadmonition}{\par\needspace{7\baselineskip}} % or a box's title is left behind
