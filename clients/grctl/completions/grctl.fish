# grctl lists the candidates itself. It exits with 1 where the word is a file's name.

function __grctl_complete
    set -l words (commandline -opc | string replace -r '^~/' -- $HOME/)
    set -l typed (commandline -ct | string unescape)
    $words[1] --complete $words[2..] "$typed" 2>/dev/null
    or __fish_complete_path "$typed"
end

complete -c grctl -f -a '(__grctl_complete)'
