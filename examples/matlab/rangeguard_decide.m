function answers = rangeguard_decide(profiles, tracks, address)
%RANGEGUARD_DECIDE Ask `rangeguard serve` about range profiles, from MATLAB or Octave.
%   ANSWERS = RANGEGUARD_DECIDE(PROFILES, TRACKS) takes one real or complex profile per row, and
%   the track of each, as numbers or a cell array of names. It gives a cell array of structs:
%
%       answers = rangeguard_decide(hrrp, 17 * ones(size(hrrp, 1), 1));
%       disp(answers{end}.track_decision)
%
%   A third argument replaces the address http://127.0.0.1:8470. The token, if the service has
%   one, comes from the environment variable RANGEGUARD_TOKEN.

if nargin < 3
    address = 'http://127.0.0.1:8470';
end
if ~iscell(tracks)
    tracks = num2cell(tracks);
end
options = weboptions('ContentType', 'text', 'Timeout', 60);
if ~isempty(getenv('RANGEGUARD_TOKEN'))
    options.HeaderFields = {'Authorization', ['Bearer ' getenv('RANGEGUARD_TOKEN')]};
end

count = size(profiles, 1);
perRequest = max(1, floor(50000 / size(profiles, 2)));
answers = cell(count, 1);
for first = 1:perRequest:count
    batch = first:min(first + perRequest - 1, count);
    lines = arrayfun(@(row) toLine(profiles(row, :), tracks{row}), batch, 'UniformOutput', false);
    % As a form's field, since Octave's webwrite can send nothing else.
    reply = webwrite([address '/v1/profiles'], 'lines', strjoin(lines, newline), options);
    answers(batch) = cellfun(@jsondecode, strsplit(strtrim(reply), newline), 'UniformOutput', false);
end
end

function line = toLine(profile, track)
if isreal(profile)
    samples = ['"profile":' toList(profile)];
else
    samples = ['"i":' toList(real(profile)) ',"q":' toList(imag(profile))];
end
line = ['{"track":' jsonencode(track) ',' samples '}'];
end

function list = toList(values)
% Octave's jsonencode would round a very small amplitude to zero.
list = ['[' sprintf('%.9g,', values)];
list(end) = ']';
end
