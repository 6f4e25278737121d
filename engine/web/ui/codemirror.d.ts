// The CodeMirror addons that index.html loads.
import "codemirror/addon/comment/comment";
import "codemirror/addon/edit/matchbrackets";
import "codemirror/addon/selection/active-line";
