// The syntax of a .tile file. Layout.cpp turns line breaks into NEWLINE, INDENT and DEDENT.
grammar Tile;

tokens { NEWLINE, INDENT, DEDENT }

file : (item | STRING NEWLINE)* EOF ;

item
  : decorator* keyword=('kernel' | 'func') name ('[' (setting (',' setting)* ','?)? ']')?
    '(' (argument (',' argument)* ','?)? ')' ('->' results)? block    # entryItem
  | decorator* 'def' name '(' (parameter (',' parameter)* ','?)? ')' block    # helperItem
  | 'const' setting NEWLINE                                           # constItem
  | 'import' STRING NEWLINE                                           # importItem
  ;

decorator : '@' name '(' actuals? ')' NEWLINE ;
setting   : name '=' expr ;
parameter : name (':' type)? ('=' expr)? ;
argument  : name ':' writes=('out' | 'inout')? type ('=' expr)? ;
type      : name (bracket='[' (ELLIPSIS (',' exprs?)? | exprs)? ']')? ;
results   : type | '(' type (',' type)* ','? ')' ;

block : ':' (line | NEWLINE INDENT statement+ DEDENT) ;
line  : simple (';' simple)* ';'? NEWLINE ;

statement
  : line                                                        # lineStatement
  | 'if' expr block ('elif' expr block)* ('else' block)?        # ifStatement
  | 'while' expr block                                          # whileStatement
  | 'for' name 'in' expr block                                  # forStatement
  ;

simple
  : exprs (('=' exprs)+ | update exprs)?                        # assignSimple
  | 'return' exprs?                                             # returnSimple
  | 'assert' expr (',' STRING)?                                 # assertSimple
  | ('pass' | 'break' | 'continue')                             # wordSimple
  ;

update
  : '+=' | '-=' | '*=' | '/=' | '//=' | '%=' | '@=' | '**=' | '<<=' | '>>=' | '&=' | '|=' | '^=' ;

exprs : expr (',' expr)* comma=','? ;
expr  : logic ('if' logic 'else' expr)? ;

logic
  : term (comparator term)*
  | op='not' logic
  | logic op='and' logic
  | logic op='or' logic
  ;

comparator : '<' | '<=' | '>' | '>=' | '==' | '!=' | 'is' 'not'? ;

term
  : atom trailer*
  | <assoc=right> term op='**' term
  | op=('-' | '+' | '~') term
  | term op=('*' | '/' | '//' | '%' | '@') term
  | term op=('+' | '-') term
  | term op=('<<' | '>>') term
  | term op='&' term
  | term op='^' term
  | term op='|' term
  ;

atom
  : name | INTEGER | FLOAT | STRING | BOOLEAN | NONE
  | open='(' exprs? ')'
  | open='[' exprs? ']'
  ;

trailer
  : open='(' actuals? ')'
  | open='[' (subscript (',' subscript)* ','?)? ']'
  | '.' name
  ;

actuals   : actual (',' actual)* ','? ;
actual    : setting | expr ;
subscript : ELLIPSIS | setting | lo=expr rest? | rest ;
rest      : ':' hi=expr? (':' step=expr?)? ;

name : NAME | 'out' | 'inout' | 'kernel' | 'func' ;

BOOLEAN  : 'true' | 'True' | 'false' | 'False' ;
NONE     : 'None' ;
ELLIPSIS : '...' ;
NAME     : [a-zA-Z_] [a-zA-Z0-9_]* ;
INTEGER  : DIGITS | '0' [xX] ('_'? [0-9a-fA-F])+ | '0' [bB] ('_'? [01])+ | '0' [oO] ('_'? [0-7])+ ;
FLOAT    : (DIGITS '.' DIGITS? | '.' DIGITS) EXPONENT? | DIGITS EXPONENT ;
STRING
  : '"""' (ESCAPE | ~'\\')*? '"""'
  | '\'\'\'' (ESCAPE | ~'\\')*? '\'\'\''
  | '"' (ESCAPE | ~["\\\n])* '"'
  | '\'' (ESCAPE | ~['\\\n])* '\''
  ;

LINE_BREAK : '\n' ;
BLANK      : ([ \t\f]+ | '\\' '\n' | '#' ~'\n'*) -> skip ;
STRAY      : . ;

fragment DIGITS   : [0-9] ('_'? [0-9])* ;
fragment EXPONENT : [eE] [+-]? DIGITS ;
fragment ESCAPE   : '\\' . ;
